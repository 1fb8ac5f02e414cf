update feedgate.webhook_cursors set lease_id = null
where exists (select from feedgate.leases where id = $1 and round = $2 for share)
  and lease_id = $1 and webhook_id = any($3)
