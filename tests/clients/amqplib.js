// A work queue with confirms, retries and dead letters, and a call with a direct reply: node amqplib.js URL
import assert from "node:assert/strict";
import amqp from "amqplib";

const connection = await amqp.connect(process.argv[2]);
const channel = await connection.createConfirmChannel();

const { queue: dead } = await channel.assertQueue("", { exclusive: true });
const { queue: jobs } = await channel.assertQueue("", {
  exclusive: true,
  deadLetterExchange: "",
  deadLetterRoutingKey: dead,
  maxPriority: 5,
});
for (const priority of [1, 5])
  channel.sendToQueue(jobs, Buffer.from(`job ${priority}`), { priority, persistent: true });
await channel.waitForConfirms();

const seen = [];
await channel.prefetch(1);
await channel.consume(jobs, (job) => {
  seen.push(`${job.content}${job.fields.redelivered ? " again" : ""}`);
  if (job.properties.priority === 5) channel.ack(job);
  else channel.nack(job, false, !job.fields.redelivered);
});
const letter = await new Promise((resolve) => channel.consume(dead, resolve, { noAck: true }));
assert.deepEqual(seen, ["job 5", "job 1", "job 1 again"]);
assert.equal(letter.properties.headers["x-death"][0].reason, "rejected");

const returned = new Promise((resolve) => channel.once("return", resolve));
channel.publish("amq.direct", "nowhere", Buffer.alloc(300_000), { mandatory: true });
assert.equal((await returned).content.length, 300_000);

const { queue: service } = await channel.assertQueue("", { exclusive: true });
await channel.consume(
  service,
  (call) => channel.sendToQueue(call.properties.replyTo, call.content.reverse()),
  { noAck: true },
);
const answer = await new Promise((resolve) => {
  channel.consume("amq.rabbitmq.reply-to", resolve, { noAck: true });
  channel.sendToQueue(service, Buffer.from("ping"), { replyTo: "amq.rabbitmq.reply-to" });
});
assert.equal(answer.content.toString(), "gnip");

await connection.close();
console.log("ok");
