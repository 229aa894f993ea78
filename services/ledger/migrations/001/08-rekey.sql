-- The rekey that may write. Each of its transactions checks that it still is the one.
create table intentd.rekeys (
  one boolean primary key default true check (one),
  run text not null,
  -- The digest of its plan. A run that takes over with the same plan keeps what is staged.
  plan text not null
);

-- Where that rekey will put each intent of the key spaces that it touches. It goes on from here after a crash.
create table intentd.rekey_moves (
  id text collate "C" primary key,
  old_key text collate "C" not null,
  old_place integer,
  key text collate "C" not null,
  key_space text not null,
  action text collate "C" not null,
  fingerprint text not null,
  -- Null: they stay as they are.
  abouts bigint[],
  -- Why a retry of it might miss its new key, and for how long after its end that matters. Null: forever.
  risk text,
  remember_ms float8,
  place integer,
  keeps_past boolean not null default true
);
