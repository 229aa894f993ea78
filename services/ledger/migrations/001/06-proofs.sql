-- The public half of every key that has signed proofs, so that old proofs verify after a rotation.
create table intentd.signing_keys (
  kid text primary key,
  public_key text not null,
  -- Only for the key that the ledger made itself, and only until a key is given as a setting.
  private_key text,
  created_at timestamptz not null default now()
);
create unique index signing_keys_own on intentd.signing_keys ((true)) where private_key is not null;
