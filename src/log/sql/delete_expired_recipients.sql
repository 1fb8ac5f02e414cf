-- Deletes up to $3 rows of the events from $1 to $2, oldest first.
delete from feedgate.recipients where ctid = any(array(
  select ctid from feedgate.recipients where event_id between $1 and $2 order by event_id limit $3))
returning event_id
