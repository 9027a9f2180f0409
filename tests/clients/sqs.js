// Uses every action of SQS through AWS's SDK, which also checks the digests:  node sqs.js ENDPOINT
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import * as aws from "@aws-sdk/client-sqs";

const sqs = new aws.SQS({
  endpoint: process.argv[2],
  region: "eu-west-1",
  credentials: { accessKeyId: "guest", secretAccessKey: "guest" },
  maxAttempts: 1,
});
const name = randomUUID();

/**
 * @param {string} suffix
 * @param {Record<string, string>} [Attributes]
 * @returns {Promise<{QueueUrl: string, arn: string}>}
 */
async function create(suffix, Attributes) {
  const { QueueUrl } = await sqs.createQueue({ QueueName: name + suffix, Attributes });
  return { QueueUrl, arn: (await attributesOf(QueueUrl)).QueueArn };
}

/**
 * @param {string} QueueUrl
 * @returns {Promise<Record<string, string>>}
 */
async function attributesOf(QueueUrl) {
  return (await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ["All"] })).Attributes;
}

/**
 * @param {string} QueueUrl
 * @returns {Promise<aws.Message[]>}
 */
async function receive(QueueUrl) {
  const all = { MessageAttributeNames: ["All"], MessageSystemAttributeNames: ["All"] };
  return (await sqs.receiveMessage({ QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 20, ...all }))
    .Messages;
}

/** Attributes, visibility and deleting, for one message. */
async function message() {
  const { QueueUrl } = await create("-message");
  const MessageBody = '"größer" <&> \r\n 🐟';
  const MessageAttributes = {
    price: { DataType: "Number", StringValue: "1.50" },
    picture: { DataType: "Binary.png", BinaryValue: new Uint8Array([0, 255]) },
  };
  const { MessageId } = await sqs.sendMessage({ QueueUrl, MessageBody, MessageAttributes });
  const [{ ReceiptHandle }] = await receive(QueueUrl);
  await sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle, VisibilityTimeout: 0 });
  const [again] = await receive(QueueUrl);
  assert.deepEqual(
    [again.MessageId, again.Body, again.MessageAttributes],
    [MessageId, MessageBody, MessageAttributes],
  );
  assert.equal(again.Attributes.ApproximateReceiveCount, "2");
  await sqs.deleteMessage({ QueueUrl, ReceiptHandle: again.ReceiptHandle });
  assert.equal((await attributesOf(QueueUrl)).ApproximateNumberOfMessagesNotVisible, "0");
}

/** Batches in a FIFO queue, with a duplicate and a bad entry. */
async function batches() {
  const { QueueUrl } = await create(".fifo", { FifoQueue: "true", ContentBasedDeduplication: "true" });
  const Entries = ["a", "b", "a", "\0"].map((MessageBody, n) => ({
    Id: `${n}`,
    MessageBody,
    MessageGroupId: "g",
  }));
  const { Successful, Failed } = await sqs.sendMessageBatch({ QueueUrl, Entries });
  assert.deepEqual(
    [Successful.length, Failed[0].Code, Failed[0].SenderFault],
    [3, "InvalidMessageContents", true],
  );
  const first = await receive(QueueUrl);
  await sqs.changeMessageVisibilityBatch({
    QueueUrl,
    Entries: first.map(({ Body, ReceiptHandle }) => ({ Id: Body, ReceiptHandle, VisibilityTimeout: 0 })),
  });
  const handles = (await receive(QueueUrl)).map(({ Body, ReceiptHandle }) => ({ Id: Body, ReceiptHandle }));
  const deleted = await sqs.deleteMessageBatch({ QueueUrl, Entries: handles });
  assert.deepEqual(deleted.Successful, [{ Id: "a" }, { Id: "b" }]);
}

/** Finding, tagging, permitting and purging. */
async function administration() {
  const { QueueUrl } = await create("-admin");
  assert.equal((await sqs.getQueueUrl({ QueueName: `${name}-admin` })).QueueUrl, QueueUrl);
  await sqs.tagQueue({ QueueUrl, Tags: { team: "billing", old: "" } });
  await sqs.untagQueue({ QueueUrl, TagKeys: ["old"] });
  assert.deepEqual((await sqs.listQueueTags({ QueueUrl })).Tags, { team: "billing" });
  await sqs.addPermission({
    QueueUrl,
    Label: "all",
    AWSAccountIds: ["123456789012"],
    Actions: ["SendMessage"],
  });
  assert.equal(JSON.parse((await attributesOf(QueueUrl)).Policy).Statement[0].Sid, "all");
  await sqs.removePermission({ QueueUrl, Label: "all" });
  await sqs.sendMessage({ QueueUrl, MessageBody: "x" });
  await sqs.purgeQueue({ QueueUrl });
  const { Policy, ApproximateNumberOfMessages } = await attributesOf(QueueUrl);
  assert.deepEqual([Policy, ApproximateNumberOfMessages], [undefined, "0"]);
}

/** Into a dead-letter queue, and back by a move task. */
async function deadLetters() {
  const [dead, { QueueUrl }] = [await create("-dead"), await create("-source")];
  const RedrivePolicy = JSON.stringify({ deadLetterTargetArn: dead.arn, maxReceiveCount: 1 });
  await sqs.setQueueAttributes({ QueueUrl, Attributes: { RedrivePolicy } });
  assert.deepEqual((await sqs.listDeadLetterSourceQueues({ QueueUrl: dead.QueueUrl })).queueUrls, [QueueUrl]);
  await sqs.sendMessage({ QueueUrl, MessageBody: "poison" });
  for (const url of [QueueUrl, dead.QueueUrl]) {
    const [{ ReceiptHandle }] = await receive(url);
    await sqs.changeMessageVisibility({ QueueUrl: url, ReceiptHandle, VisibilityTimeout: 0 });
  }
  const { TaskHandle } = await sqs.startMessageMoveTask({ SourceArn: dead.arn });
  assert.equal((await receive(QueueUrl))[0].Body, "poison");
  const [task] = (await sqs.listMessageMoveTasks({ SourceArn: dead.arn })).Results;
  assert.deepEqual([task.Status, task.ApproximateNumberOfMessagesMoved], ["COMPLETED", 1]);
  await assert.rejects(sqs.cancelMessageMoveTask({ TaskHandle }), aws.ResourceNotFoundException);
}

/** Errors arrive as the SDK's own classes. */
async function errors() {
  const { QueueUrl } = await create("-errors");
  await assert.rejects(create("-errors", { DelaySeconds: "1" }), aws.QueueNameExists);
  await assert.rejects(sqs.getQueueUrl({ QueueName: `${name}-none` }), aws.QueueDoesNotExist);
  await assert.rejects(sqs.deleteMessage({ QueueUrl, ReceiptHandle: "forged" }), aws.ReceiptHandleIsInvalid);
  await assert.rejects(sqs.sendMessageBatch({ QueueUrl, Entries: [] }), aws.EmptyBatchRequest);
}

await Promise.all([message(), batches(), administration(), deadLetters(), errors()]);
const urls = [];
for await (const page of aws.paginateListQueues({ client: sqs, pageSize: 4 }, { QueueNamePrefix: name })) {
  urls.push(...page.QueueUrls);
}
await Promise.all(urls.map((QueueUrl) => sqs.deleteQueue({ QueueUrl })));
console.log(`deleted ${urls.length} queues`);
