-- Makes the database and its three roles. Run it once, with psql 15 or later, as a role that may create both:
--   OWNER_PASSWORD=… API_PASSWORD=… EXECUTOR_PASSWORD=… psql "$ADMIN_URL" -f roles.sql
-- Then `intentd migrate --grant`, as intentd_owner, makes the tables and gives the other two their rights.
\set ON_ERROR_STOP on
\getenv owner_password OWNER_PASSWORD
\getenv api_password API_PASSWORD
\getenv executor_password EXECUTOR_PASSWORD

begin;
-- For `intentd migrate` and `intentd rekey`. No running service holds its password.
create role intentd_owner login password :'owner_password';
create role intentd_api login password :'api_password';
create role intentd_executor login password :'executor_password';
grant intentd_owner to current_user;

-- intentd asks for these as it connects, but a pooler does not pass them on.
alter role intentd_api set synchronous_commit = on;
alter role intentd_api set statement_timeout = '3s';
alter role intentd_api set idle_in_transaction_session_timeout = '5s';
alter role intentd_executor set synchronous_commit = on;
alter role intentd_executor set statement_timeout = '3s';
alter role intentd_executor set idle_in_transaction_session_timeout = '5s';
commit;

create database intentd owner intentd_owner template template0 encoding 'UTF8';
revoke all on database intentd from public;
grant connect on database intentd to intentd_api, intentd_executor;
