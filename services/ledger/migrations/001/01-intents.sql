-- One row. The id goes into every provider key, and the salt into every digest of content.
create table intentd.ledger (
  one boolean primary key default true check (one),
  id text not null default replace(gen_random_uuid()::text, '-', ''),
  salt text not null default replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', ''),
  created_at timestamptz not null default now()
);
insert into intentd.ledger default values;

-- What was asked for. A row is written once, so its many indexes cost nothing while the intent runs.
-- Ids start with their time, so id order is age order.
create table intentd.intents (
  id text collate "C" primary key,
  created_at timestamptz not null,
  expires_at timestamptz not null,
  remember_ms float8,
  -- Digests of key values, for ?about=. Most keys have one field, and a b-tree is the cheaper index.
  about bigint,
  place integer check (place >= 0),
  last_success integer,
  key text collate "C" not null,
  ref text,
  follows text collate "C",
  key_space text not null,
  tenant text collate "C" not null,
  agent text collate "C" not null,
  action text collate "C" not null,
  connector text collate "C" not null,
  guarantee text not null,
  fingerprint text not null,
  flow text collate "C",
  reason text,
  traceparent text,
  about_more bigint[],
  needs json,
  decision json not null,
  params json,
  constraint denial_has_no_ref check ((place is null) = (ref is null))
);
-- This index decides identity: of two intents that want one place in a key's history, only one is recorded.
create unique index intents_identity on intentd.intents (key, place) where place is not null;
create index intents_denials on intentd.intents (key, created_at) where place is null;
create index intents_follows on intentd.intents (follows) where follows is not null;
create index intents_agent on intentd.intents (agent, id);
create index intents_action on intentd.intents (action, id);
create index intents_connector on intentd.intents (connector, id);
create index intents_tenant on intentd.intents (tenant, id) where tenant <> 'default';
create index intents_flow on intentd.intents (flow, id) where flow is not null;
create index intents_about on intentd.intents (about, id) where about is not null;
create index intents_about_more on intentd.intents using gin (about_more) where about_more is not null;

-- A function, because Postgres reads a constraint's expression anew for each statement, and this one is long.
create function intentd.status_fits(status text, finished_at timestamptz, due_at timestamptz, overturned boolean)
returns boolean language plpgsql immutable as $$
begin
  return case
    when status in ('queued', 'running', 'held') then finished_at is null and due_at is not null
    when status = 'unknown' then finished_at is null
    when status = 'succeeded' then finished_at is not null and due_at is null
    when status in ('failed', 'denied', 'rejected', 'canceled', 'expired')
      then finished_at is not null and due_at is null and not overturned
    else false
  end;
end
$$;

-- What has become of each intent. Every update names the version that it read.
create table intentd.states (
  id text collate "C" primary key,
  updated_at timestamptz not null,
  finished_at timestamptz,
  due_at timestamptz,
  version integer not null default 0,
  overturned boolean not null default false,
  erased boolean not null default false,
  -- A plan has waited for it.
  awaited boolean not null default false,
  status text not null,
  connector text collate "C" not null,
  parked_by text,
  decision json,
  attempts json not null default '[]',
  progress json not null default '{}',
  error json,
  request json,
  result json,
  constraint status_fits_times check (intentd.status_fits(status, finished_at, due_at, overturned))
) with (autovacuum_vacuum_scale_factor = 0.02);
-- The outbox: whatever is overdue here is taken up, with or without a job in the queue.
-- Unsent intents are kept apart, so that their backlog hides no lease that has run out.
create index states_due on intentd.states (connector, (status = 'queued'), due_at) where due_at is not null;
create index states_status on intentd.states (status, id) where status not in ('queued', 'running', 'succeeded');
create index states_parked on intentd.states (parked_by) where parked_by is not null;

-- The trail. Rows are only added; erasure empties `content` and nothing else.
create table intentd.events (
  n bigint generated always as identity,
  at timestamptz not null,
  intent_id text collate "C" not null,
  type text not null,
  actor text,
  status text,
  data json,
  content json,
  primary key (intent_id, n)
);

-- Idempotency-Key headers, as digests, and the receipt that each one got. A plan's step has a row too, named
-- <plan id>/<position>. Where that holds no receipt the plan has stopped, and the step can never be admitted.
create table intentd.request_keys (
  digest text collate "C" primary key,
  intent_id text collate "C",
  retry_of text,
  repeat_of text
);

-- How each key space made the keys that are on record.
create table intentd.key_spaces (
  name text primary key,
  definition json not null,
  digest text not null,
  generation integer not null default 0,
  actions text[] not null,
  -- Names that are no longer admitted into it. Their intents may still hold its keys.
  retired text[] not null default '{}',
  -- While a rekey moves its intents, nothing is admitted into it and no workspace that uses it is taken up.
  rekeying boolean not null default false
);

-- Admission holds this lock shared, and a change of definition holds it alone. So no intent is recorded under a
-- definition that has been replaced, even by a process that has not seen the edit yet.
create function intentd.assert_key_spaces(expected json) returns void language plpgsql as $$
begin
  perform pg_advisory_xact_lock_shared(hashtext('intentd.key_spaces'));
  if exists (
    select from json_each_text(expected) e
    where e.value is distinct from (select k.digest || ':' || k.generation from intentd.key_spaces k where k.name = e.key)
  ) then
    raise exception 'a key space has been redefined' using errcode = 'serialization_failure';
  end if;
end
$$;
