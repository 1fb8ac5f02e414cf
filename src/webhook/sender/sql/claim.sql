update feedgate.webhook_cursors set lease_id = $1
where webhook_id = any(array(
  select webhook_id from feedgate.webhook_cursors where lease_id is null limit $2 for update skip locked))
returning webhook_id
