// A NestJS microservice and its client, on the transport for RabbitMQ: node nest.js URL QUEUE
import "reflect-metadata";
import assert from "node:assert/strict";
import { Controller, Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import {
  ClientProxyFactory,
  EventPattern,
  MessagePattern,
  RpcException,
  Transport,
} from "@nestjs/microservices";
import { firstValueFrom, from, lastValueFrom, toArray } from "rxjs";

const [url, queue] = process.argv.slice(2);
const transport = { transport: Transport.RMQ, options: { urls: [url], queue, persistent: true } };
const events = [];

class Sums {
  add(numbers) {
    return numbers.reduce((sum, number) => sum + number);
  }
  each(numbers) {
    return from(numbers);
  }
  refuse() {
    throw new RpcException("refused");
  }
  note(event) {
    events.push(event);
  }
}
class Application {}

// What TypeScript makes of decorators.
const patterns = { add: MessagePattern, each: MessagePattern, refuse: MessagePattern, note: EventPattern };
for (const [name, pattern] of Object.entries(patterns))
  pattern(name)(Sums.prototype, name, Object.getOwnPropertyDescriptor(Sums.prototype, name));
Controller()(Sums);
Module({ controllers: [Sums] })(Application);

const service = await NestFactory.createMicroservice(Application, { ...transport, logger: false });
await service.listen();
const client = ClientProxyFactory.create(transport);

await lastValueFrom(client.emit("note", { order: 7 }), { defaultValue: null });
assert.equal(await firstValueFrom(client.send("add", [1, 2, 3])), 6);
assert.deepEqual(await lastValueFrom(client.send("each", [1, 2, 3]).pipe(toArray())), [1, 2, 3]);
await assert.rejects(firstValueFrom(client.send("refuse", {})), { message: "refused" });
assert.deepEqual(events, [{ order: 7 }]);

// To close the service would fail any reply that has yet to be confirmed, and Nest does not wait for those.
process.stdout.write("ok\n", () => process.exit());
