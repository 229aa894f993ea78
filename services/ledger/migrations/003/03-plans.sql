-- A plan of format 001 undoes nothing.
update intentd.plans
set undo = '{"onStop":false,"lineage":[],"keptSteps":[],"keptReceipts":[],"flow":null,"steps":null}' where undo is null;
alter table intentd.plans alter undo set not null;
