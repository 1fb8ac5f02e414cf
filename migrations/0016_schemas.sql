-- A JSON Schema for the `data` of an event type.
alter table feedgate.event_types add column schema text;

-- Events from SQL that broke their type's schema. They had already committed, so they were delivered.
create table feedgate.schema_violations (
  organization text collate "C" not null,
  event text collate "C" not null,
  count bigint not null,
  -- What was wrong with the last one. It holds no value of the event.
  cause text not null,
  last_at timestamptz not null default now(),
  primary key (organization, event)
);
