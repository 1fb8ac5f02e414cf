-- How long events are kept. It is stored so that a node started without the setting cannot shorten it.
create table feedgate.retention (
  single boolean primary key default true check (single),
  period_ms bigint not null,
  -- No row of the log is left at or below this id. Starting above it saves stepping over dead rows.
  deleted_to uuid not null default '00000000-0000-0000-0000-000000000000'
);

-- 0.1.0 did not store the period, but it made each partition a twelfth of it wide. A log that was kept for
-- longer than the default of 30 days therefore stays that long. The first partition starts at 0 in name only.
insert into feedgate.retention (period_ms)
select greatest(30 * 86400000::bigint, 12 * (
  select ends_ms - greatest(split_part(name, '_', 2)::bigint, origin_ms)
  from feedgate.partitions,
       (select ('x' || left(replace(origin::text, '-', ''), 12))::bit(48)::bigint as origin_ms
        from feedgate.log_state) began
  order by ends_ms desc limit 1));
