// What the server sends. web/endpoints.py lists the calls, and model/results/ explains the fields.

interface Outcome {
  state: string;
  exit_code: number | null;
  signal: string | null;
  failed: boolean;
  words: string;
  tone: string;
  started_at: string | null;
  ended_at: string | null;
  duration_s: number | null;
}

interface Attempt extends Outcome {
  number: number;
  started_at: string;
  first_line: number;
  cpu_s: number | null;
  peak_rss_bytes: number | null;
}

interface Job extends Outcome {
  id: string;
  name: string | null;
  workspace: string;
  command: string;
  cwd: string;
  pty: boolean;
  live: boolean;
  active: boolean;
  pid: number | null;
  attempt: number;
  attempts: Attempt[];
  lines: number;
  leftovers: number;
  error: string | null;
  ready: boolean | null;
  crash_loop: boolean;
  crashes: number;
  abandoned: boolean;
  has_hidden_crashes: boolean;
  remarks: { text: string; tone: string }[];
  url?: string;
  recorded: boolean;
  owner?: string;
  host?: string;
}

interface Service {
  name: string;
  workspace: string;
  state: string;
  url: string | null;
  job: string | null;
  error_line: string | null;
  next_run?: string;
}

interface Clue {
  text: string;
  line: number | null;
  count: number;
  change: string | null;
  test: string | null;
}

interface Explanation {
  clues: Clue[];
  omitted: number;
  counts: string | null;
  verdict: string[];
}

interface Failure extends Explanation {
  job: string;
  times: number;
  edits?: string | null;
  remark?: string;
}

interface Conversation {
  owner: string;
  workspace: string;
  commands: number;
  failed: number;
  started_at: string;
  ended_at: string;
}

interface Conversations {
  conversations: Conversation[];
  more: boolean;
}

interface TestRun {
  job: string;
  attempt: number;
  started_at: string;
  outcome: string;
  line: number | null;
}

interface TestRecord {
  id: string;
  status: string;
  story: string;
  first_failed: string;
  last_failed: string;
  fixed_in: string | null;
  message: string;
  place: string | null;
  directory: string;
  doubt: string | null;
  runs: TestRun[];
}

interface Tests {
  tests: TestRecord[];
  omitted_tests: number;
  is_partial: boolean;
}

interface Host {
  name: string;
  jobs: number;
  live: number;
  failed: number;
  reported_at: string;
}

interface Overview {
  stamp?: string;
  name: string | null;
  now: string;
  jobs: Job[];
  services: Service[];
  failures: Failure[];
  omitted_failures: number;
  open_errors?: Record<string, Explanation>;
  conversations?: Conversations;
  unread_workspaces?: number;
  counts?: Record<string, number>;
  notes?: Record<string, string>;
  workspace?: string | null;
  exported_at?: string | null;
  stale?: boolean;
  fleet?: { hosts: Host[]; more: boolean };
}

interface Pulse {
  event: number;
  stale: boolean;
  build: string;
}

interface Sample {
  time: string;
  cpu_percent: number;
  rss_bytes: number;
}

interface Vitals {
  attempt: number;
  cpu_percent: number;
  rss_bytes: number;
  ports: number[];
  waiting_for_input: boolean | null;
  warnings: string[];
  samples: Sample[];
}

interface TextStyle {
  fg?: number | string;
  bg?: number | string;
  bold?: 1;
  dim?: 1;
  italic?: 1;
  underline?: 1;
  inverse?: 1;
  mark?: 1;
}

type Run = [text: string, style: TextStyle];

interface Line {
  line: number;
  time: string;
  stream: string;
  runs: Run[];
  cut: [before: number, after: number];
}

interface LinePage {
  lines: Line[];
  ended: number;
  more: boolean;
}

interface ErrorLine {
  line: number;
  last_line: number;
  text: string;
  count: number;
}

interface Usage {
  samples: Sample[];
  peak: string | null;
}

interface Why {
  cause: string;
  peak: string | null;
  explanation: Explanation;
  open_errors: Explanation | null;
  dropped_bytes: number;
  errors: ErrorLine[];
  omitted_errors: number;
  main_error?: ErrorLine;
  pipeline?: number[];
  digest?: string;
  caveat?: string;
}

interface Baseline {
  job: string;
  attempt: number;
  commit: string | null;
  commit_now: string | null;
  changed_files: string[] | null;
  changed_count: number | null;
  changes_are_partial: boolean;
}

interface Diff {
  other: Baseline | null;
  new_lines: number | null;
  dropped_bytes: number;
  output: string;
}

interface JobEvents {
  events: { id: number; time: string; kind: string; detail: Record<string, unknown> }[];
  more: boolean;
  dropped_events: number;
}

interface Hit {
  job: string;
  label: string;
  line: number;
  time: string;
  runs: Run[];
}

interface Hits {
  matches: Hit[];
  more: boolean;
  cursor: string | null;
  dropped_bytes: number;
  caveat?: string;
}

interface Group {
  text: string;
  count: number;
  where: string | null;
}

interface Groups {
  groups: Group[];
  omitted_groups?: number;
  dropped_bytes?: number;
  caveat?: string;
}

interface TerminalUpdate {
  rows: number;
  cols: number;
  is_whole: boolean;
  data: string;
}

// The page's own types.

type Arguments = Record<string, string | number | null | undefined>;

interface Route {
  hash: string;
  page: string;
  job: string;
  tab: string;
  query: Record<string, string>;
  visit: number; // it grows with each arrival at a view
}

interface Span {
  start: number;
  end: number;
}

interface Announcement {
  topic: string;
  text: string | null;
  tone: string;
}

interface Place {
  scrollTop?: number;
  focus?: string;
  focusIndex?: number;
  range?: string;
  zoom?: Span;
  limit?: number;
  showsAllLanes?: boolean;
  hits?: number;
  line?: number;
  offset?: number;
  isFollowing?: boolean;
}

interface Polled<T> {
  value?: T;
  error?: Error;
  answeredAt?: number;
  dueAt?: number;
}
