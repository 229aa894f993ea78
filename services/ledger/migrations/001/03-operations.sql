create table intentd.pauses (
  id text collate "C" primary key,
  tenant text,
  action text,
  -- `action` as a LIKE pattern.
  action_like text,
  agent text,
  connector text,
  note text not null,
  created_by text not null,
  created_at timestamptz not null default now(),
  lifted_by text,
  lifted_at timestamptz
);
create index pauses_active on intentd.pauses (id) where lifted_at is null;

-- The outbox of `notify`. A row is written with the change that it tells of, and holds no content.
create table intentd.notices (
  n bigint generated always as identity primary key,
  target text not null,
  intent_id text collate "C" not null,
  event text not null,
  created_at timestamptz not null default now(),
  due_at timestamptz not null default now(),
  tries integer not null default 0
);
create index notices_due on intentd.notices (target, due_at);

-- When each connector with a `rate` may next be called, by any executor.
create table intentd.rates (
  connector text primary key,
  next_at timestamptz not null
);
