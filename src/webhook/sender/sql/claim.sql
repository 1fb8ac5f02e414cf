update feedgate.webhook_cursors set lease_id = $1
where exists (select from feedgate.leases where id = $1 and round = $2 for share)
  and webhook_id = any(array(
    select webhook_id from feedgate.webhook_cursors where lease_id is null limit $3 for update skip locked))
returning webhook_id
