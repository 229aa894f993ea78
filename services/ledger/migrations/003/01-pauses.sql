-- It held off processes of format 001, which can no longer write at all.
drop function intentd.keep_restore_pause cascade;
