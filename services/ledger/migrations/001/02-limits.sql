-- A running total for each bucket of a limit, so that a check never reads the bucket's history.
-- Amounts are whole billionths.
create table intentd.buckets (
  id text collate "C" primary key,
  limit_id text not null,
  signature text not null,
  tenant text not null,
  window_ms float8,
  used numeric not null check (used >= 0),
  -- The most that the last admission could leave here and still be right. A concurrent one that used the room
  -- first makes this constraint fail, and the admission is decided again.
  ceiling numeric,
  constraint bucket_has_room check (used <= ceiling)
) with (fillfactor = 70);

-- What each intent has in a bucket. A share is looked at again from `check_at`, and only when its room is wanted or
-- by housekeeping, so a success writes nothing here. -infinity: its intent ended with no effect.
create table intentd.shares (
  check_at timestamptz,
  intent_id text collate "C" not null,
  bucket text collate "C" not null,
  amount numeric not null,
  primary key (intent_id, bucket)
);
create index shares_bucket on intentd.shares (bucket, check_at);
create index shares_due on intentd.shares (check_at) where check_at is not null;

-- How far each limit has counted the intents that were admitted without it.
create table intentd.limit_marks (
  signature text not null,
  action text not null,
  counted_through text collate "C" not null,
  primary key (signature, action)
);
