-- With this set, an event of the type that was published under another category than the entry's also
-- needs `<its category>:read`. It is set where the client that listed the type cannot read every event.
alter table feedgate.event_types add column guards_other_categories boolean not null default false;
