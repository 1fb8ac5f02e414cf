-- Claims up to $3 unheld webhooks for the lease $1. The lease's `held` count rises in the same statement.
-- Otherwise other nodes would briefly miss these webhooks in the total, and compute too small a share.
with claimed as (
  update feedgate.webhook_cursors set lease_id = $1
  where exists (select from feedgate.leases where id = $1 and round = $2 for no key update)
    and webhook_id = any(array(
      select webhook_id from feedgate.webhook_cursors where lease_id is null limit $3 for update skip locked))
  returning webhook_id
), counted as (
  update feedgate.leases set held = held + (select count(*) from claimed) where id = $1
)
select webhook_id from claimed
