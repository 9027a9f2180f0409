// The shapes of the API's answers, as far as the console reads them. Only the type checker sees this file.

type Child = Node | string | number | false | null | undefined | Child[];
type Fields = Record<string, unknown>;
type Query = Record<string, string | number | boolean | null | undefined>;

declare const Dygraph: typeof import("../tests/browser/node_modules/@types/dygraphs").default & {
  PLUGINS: unknown[];
  Plugins: { Legend: unknown };
};
declare var trustedTypes:
  { createPolicy(name: string, rules: { createHTML(text: string): string }): unknown } | undefined;
interface JSON {
  rawJSON?(text: string): unknown;
}

interface Paged<Row> {
  items: Row[];
  page: number;
  page_count: number;
  filtered_count: number;
  total_count: number;
}

interface Named {
  vhost: string;
  name: string;
}

interface User {
  name: string;
  tags: string[];
  password_hash?: string;
}

interface Permission {
  user: string;
  vhost: string;
  exchange?: string;
  configure?: string;
  write: string;
  read: string;
}

interface Tally {
  messages: number;
  messages_ready: number;
  messages_ready_details: { rate: number };
  messages_unacknowledged: number;
  messages_retrying: number;
  messages_delayed: number;
}

interface MessageStats {
  publish: number;
  deliver: number;
  ack: number;
  publish_details: { rate: number };
  ack_details: { rate: number };
  deliver_get_details: { rate: number };
}

interface Overview {
  product_version: string;
  listeners: { protocol: string; ip_address: string; port: number; tls: boolean }[];
  exchange_types: { name: string }[];
  object_totals: { queues: number; connections: number; consumers: number };
  queue_totals: Tally;
  message_stats: MessageStats;
}

interface Vhost extends Tally {
  name: string;
  description: string;
  tags: string[];
  default_queue_type: string;
  over_quota: boolean;
  message_stats: MessageStats;
}

interface Sample {
  time: number;
  published: number;
  delivered: number;
  acknowledged: number;
  ready: number;
  processed?: number;
  processing_ms?: number;
}

interface Traffic {
  ready: number;
  rates: { published: number; delivered: number; acknowledged: number; growth: number };
  history: Sample[];
}

interface BrokerStatus extends Traffic {
  version: string;
  alarms: string[];
  uptime_ms: number;
  connections: number;
  queues: number;
  memory_used: number;
  memory_limit: number;
  disk_free: number;
}

interface QueueStatus extends Traffic {
  unacknowledged: number;
  retrying: number;
  delayed: number;
  drain_ms: number | null;
  oldest_message_ms: number | null;
  blocked_group_count: number;
  blocked_groups: { id: string; state: string; waiting: number; attempts: number }[];
}

interface Cluster {
  node: string;
  leader: string | null;
  problem: string | null;
  nodes: { name: string; role: string; in_sync: boolean; lag: number | null; version: string | null }[];
}

interface Finding {
  kind: "stopped" | "stalled" | "no_consumer" | "falling_behind" | "dead_letters" | "paused" | "draining";
  vhost: string;
  queue: string;
  ready: number;
  consumers: number;
  rates: { published: number; acknowledged: number; growth: number };
  reason: string;
  drain_ms: number;
  latest_at: number;
}

interface BusStatus {
  state: string;
  last_error?: string | null;
  runs?: Record<RunView, number>;
  rate?: number;
}

interface Attention {
  alarms: ("disk" | "memory")[];
  queues: Finding[];
  definitions: (Named & BusStatus & { kind: string })[];
  total: number;
}

interface RouteEnd {
  queue?: string;
  exchange?: string;
}

interface Route extends Named, BusStatus {
  definition: { from?: RouteEnd; to?: RouteEnd | RouteEnd[] };
  moved?: number;
  filtered?: number;
  failed?: number;
  under_way?: number;
}

type Workflow = Named & BusStatus;
type RunView = Run["state"] | "overdue";

interface Run {
  id: string;
  reference: string | null;
  state: "running" | "undoing" | "stuck" | "done" | "failed";
  overdue: boolean;
  step: string | null;
  attempt: number;
  waits_for: "reply" | "retry" | "sleep" | "event" | "operator" | null;
  waits_until: number | null;
  started_at: number;
  changed_at: number;
  ended_at: number | null;
  error: { step: string; reason: string } | null;
  undo_error: Run["error"];
}

interface RunEvent {
  time: number;
  event: string;
  step: string | null;
  undo: boolean;
  attempt: number;
  detail: string | null;
}

interface WholeRun extends Run {
  input: unknown;
  results: Fields;
  steps: { name: string; state: string }[];
  history: RunEvent[];
  history_omitted: number;
}

interface Queue extends Named, Tally {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  exclusive: boolean;
  paused: boolean;
  alarm?: string;
  consumers: number;
  message_bytes: number;
  message_stats: MessageStats;
  arguments: Fields;
  overrides: Fields;
  effective_arguments: Fields;
  effective_policy_definition: Fields;
  policy: string | null;
  operator_policy?: string;
  consumer_details: Consumer[];
}

interface Consumer {
  consumer_tag: string;
  channel_details: { connection_name?: string; peer_host?: string; peer_port?: number; user?: string };
  active: boolean;
  ack_required: boolean;
  prefetch_count: number;
  messages_unacknowledged: number;
  oldest_delivered_at?: number;
}

interface Exchange extends Named {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  arguments: Fields;
  policy?: string;
  message_stats: { publish_in: number; publish_out: number };
}

interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Fields;
  properties_key: string;
}

interface Connection extends Named {
  user: string;
  protocol: string;
  state: string;
  ssl: boolean;
  peer_host: string;
  peer_port: number;
  port: number;
  timeout: number;
  channels: number;
  recv_oct: number;
  send_oct: number;
  connected_at: number;
  client_id?: string;
  user_provided_name?: unknown;
  client_properties: Fields;
}

interface Channel {
  number: number;
  confirm: boolean;
  transactional: boolean;
  consumer_count: number;
  prefetch_count: number;
  messages_unacknowledged: number;
}

interface Policy extends Named {
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Fields;
}

interface Message extends Fields {
  id: string;
  broker_id: string;
  exchange: string;
  routing_key: string;
  persistent: boolean;
  headers: Fields;
  body?: string;
  body_base64?: string;
  size?: number;
  state?: string;
  attempts?: number;
  arrived_at?: number;
  due_at?: number;
  topic?: string;
}

interface Death {
  queue: string;
  reason: string;
  count: number;
  time: number;
}

interface DeadLetterQueue extends Named {
  messages: number;
  consumers: number;
  latest_at: number | null;
}

interface DeadLetterGroup {
  origin: string | null;
  reason: string | null;
  selector: string;
  count: number;
  first_at: number;
  last_at: number;
}

interface DeadLetterGroups {
  groups: DeadLetterGroup[];
  examined: number;
  ungrouped: number;
  complete: boolean;
  redriving: boolean;
}

interface Redrive {
  state: "running" | "done" | "cancelled" | "failed";
  total: number;
  examined: number;
  moved: number;
  targets: Record<string, number>;
  stayed: Record<string, number>;
  reason: string | null;
}

interface Flow {
  time: number;
  whole: boolean;
  nodes: {
    kind: "queue" | "exchange" | "route" | "workflow" | "outside";
    name: string;
    type?: string;
    status?: BusStatus;
    has_more: boolean;
    delivered?: number;
    ready?: number;
    consumers?: number;
  }[];
  edges: { kind: string; from: number; to: number; key: string; messages: number | null }[];
}

interface Trace {
  queue_count: number;
  queues: string[];
  exchanges: string[];
  bindings: Binding[];
}

interface Import {
  changes: { action: string; kind: string; vhost?: string; name: string }[];
  warnings: string[];
}
