-- The oldest release that may use this database. A later migration raises it only when it changes
-- something that the releases before it rely on; until then, they can run beside the new one.
create table feedgate.compatibility (
  single boolean primary key default true check (single),
  -- The number of that release's last migration.
  oldest_schema_version bigint not null,
  oldest_release text not null
);
insert into feedgate.compatibility values (true, 16, '0.2.0');
