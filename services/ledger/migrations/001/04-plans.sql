-- What an agent decided to do, in order. Every update but a change of `due_at` names the version that it read.
create table intentd.plans (
  id text collate "C" primary key,
  created_at timestamptz not null,
  updated_at timestamptz not null,
  -- When it should next be looked at. Null while it waits for an intent: waiting costs nothing.
  due_at timestamptz,
  version integer not null default 0,
  -- Its position among the plans under its key: each one replaces the one before.
  place integer not null check (place >= 0),
  -- How many steps have an intent.
  reached integer not null default 0,
  status text not null check (status in ('running', 'waiting', 'succeeded', 'stopped')),
  tenant text collate "C" not null,
  agent text collate "C" not null,
  key text collate "C" not null,
  flow text,
  -- The salted digest of a flow that was erased.
  erased_flow text,
  follows text,
  waits_on text collate "C",
  policy text not null,
  traceparent text,
  digests json not null,
  inherited json not null,
  refusal json,
  reason text,
  constraint open_plan_will_move check (status in ('succeeded', 'stopped') or due_at is not null or waits_on is not null),
  constraint final_plan_has_no_content check (status in ('running', 'waiting') or reason is null)
);
-- Of two plans that want one place under a key, only one is recorded.
create unique index plans_identity on intentd.plans (key, tenant, agent, place);
create index plans_due on intentd.plans (due_at) where due_at is not null;
create index plans_waits_on on intentd.plans (waits_on) where waits_on is not null;
create index plans_status on intentd.plans (status, id);
create index plans_agent on intentd.plans (agent, status, id);
create index plans_tenant on intentd.plans (tenant, status, id);

-- A step's content is kept only until its intent holds it, or the plan is final. So erasure has nothing to clear here.
create table intentd.plan_steps (
  n integer not null,
  plan_id text collate "C" not null,
  id text not null,
  action text not null,
  intent_id text collate "C",
  draft json,
  primary key (plan_id, n),
  constraint admitted_step_has_no_content check (intent_id is null or draft is null)
);

-- The outbox of plans: the commit that moves an intent makes the plans that wait for it due. A plan marks an intent
-- `awaited` under that row's lock, and this function reads afresh under the same lock, so neither misses the other.
-- It runs as its owner, so that the executor's role needs no right to plans.
create function intentd.wake_plans() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
begin
  if old.status in ('queued', 'running') and new.status in ('queued', 'running') or old.status = new.status then
    return null;
  end if;
  update intentd.plans set due_at = now() where waits_on = new.id;
  if found then perform pg_notify('intentd_plans_due', ''); end if;
  return null;
end
$$;
create trigger wake_plans after update of status on intentd.states
  for each row when (new.awaited) execute function intentd.wake_plans();
