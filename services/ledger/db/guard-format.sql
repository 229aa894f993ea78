-- Runs after the migrations, in their transaction. From then on each table refuses a write whose session or transaction
-- does not name the ledger's format in `intentd.format`. A process names the format of its own release, so no older one
-- can write again, however it connects and whenever it wakes.

-- The error is of the class that every release treats as an outage: agents get a 503, and try again elsewhere.
create function intentd.refuse_other_format() returns trigger language plpgsql as $$
begin
  raise exception 'the ledger has format %, and only a release of intentd with that format may write to it', tg_argv[0]
    using errcode = '57R02', hint = format(
      'Replace this process. To write by hand, first run "begin; set local intentd.format = %s;".', tg_argv[0]);
end
$$;

-- The condition is tested once for each statement, and the function is called only to refuse.
do $$
declare
  ledger_format text := (select max(version) from intentd.migrations);
  guarded name;
begin
  for guarded in select tablename from pg_tables where schemaname = 'intentd' and tablename <> 'migrations' loop
    execute format(
      'create trigger guard_format before insert or update or delete or truncate on intentd.%1$I
       when (current_setting(''intentd.format'', true) is distinct from %2$L)
       execute function intentd.refuse_other_format(%2$L)', guarded, ledger_format);
  end loop;
end
$$;
