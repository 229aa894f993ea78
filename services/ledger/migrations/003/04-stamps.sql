-- Format 001 left `sent_at` and `succeeded_at` empty. They are filled from the first attempt and from `finished_at`. Only
-- linking reads them, so a row is rewritten only when it may be linked.

-- A success that is newer than this migration has all the stamps that are known.
create function intentd.stamp(ids text[]) returns void language plpgsql as $$
begin
  update intentd.states set
    sent_at = coalesce(sent_at, to_timestamp((attempts->0->>'startedAt')::float8 / 1000)),
    succeeded_at = coalesce(succeeded_at, finished_at)
  where id = any(ids collate "C")
    and (status = 'succeeded' and succeeded_at is null or sent_at is null and attempts->0 is not null)
    and (finished_at is null or status = 'succeeded'
      and finished_at < coalesce((select applied_at from intentd.migrations where version = 3), 'infinity'));
end
$$;
revoke execute on function intentd.stamp from public;

-- What is linked already, and what may be sent again: that send would be taken for its first.
select intentd.stamp(array(
  select id from intentd.linked_actions join intentd.intents using (action) join intentd.states using (id)
  where status = 'succeeded' and (sent_at is null or succeeded_at is null)
  union all
  select id from intentd.states where finished_at is null and sent_at is null and attempts->0 is not null));

-- The rest, when it is queued for linking: by a new declaration, a rekey, or `intentd recover`, which can bring back a
-- row as format 001 wrote it. It runs as the owner, so that no other role needs a right to change a final receipt.
create function intentd.stamp_unlinked() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
begin
  perform intentd.stamp(array[new.intent_id]);
  return null;
end
$$;
revoke execute on function intentd.stamp_unlinked from public;
create trigger stamp_unlinked after insert on intentd.unlinked for each row execute function intentd.stamp_unlinked();
