-- Runs before the migrations, in their transaction, and locks every table. Running processes lock tables in many orders,
-- so any fixed order could deadlock with one. This waits freely only for its first table, while it holds none. If a later
-- one is not free at once, it lets all go, and starts again with that one.
do $$
declare
  tables name[] := array(select tablename from pg_tables where schemaname = 'intentd' and tablename <> 'migrations');
  wanted name;
begin
  loop
    begin
      foreach wanted in array tables loop
        perform set_config('lock_timeout', case when wanted = tables[1] then '0' else '20ms' end, true);
        execute format('lock table intentd.%I', wanted);
      end loop;
      exit;
    exception when lock_not_available then
      tables := wanted || array_remove(tables, wanted);
    end;
  end loop;
end
$$;
set local lock_timeout to default;
