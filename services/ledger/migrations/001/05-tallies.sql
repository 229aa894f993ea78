-- Counts for the overview's chart, so that drawing it reads no intent. Each process adds its own about once a second.
-- The tenant '' is the sum of all tenants.
create table intentd.tallies (
  step_seconds integer not null,
  at timestamptz not null,
  tenant text collate "C" not null,
  succeeded bigint not null,
  failed bigint not null,
  denied bigint not null,
  rejected bigint not null,
  canceled bigint not null,
  expired bigint not null,
  held bigint not null,
  unknown bigint not null,
  replayed bigint not null,
  conflict bigint not null,
  primary key (step_seconds, at, tenant)
) with (fillfactor = 70);
