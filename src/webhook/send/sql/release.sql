with released as (
  update feedgate.webhook_cursors set lease_id = null
  where exists (select from feedgate.leases where id = $1 and round = $2 for no key update)
    and lease_id = $1 and webhook_id = any($3)
  returning 1
)
update feedgate.leases set held = held - (select count(*) from released) where id = $1
