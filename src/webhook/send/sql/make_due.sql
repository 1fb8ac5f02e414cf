-- Brings the retries of the deliveries $2 forward to $3, if the lease $1 still holds their webhooks.
update feedgate.deliveries d set next_attempt_at = $3
where d.id = any($2) and d.next_attempt_at > $3
  and exists (select from feedgate.webhook_cursors c where c.webhook_id = d.webhook_id and c.lease_id = $1 offset 0)
