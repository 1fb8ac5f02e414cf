with saved as (
  insert into feedgate.webhooks
    (id, organization, client_id, url, description, active, paused_reason, types, devices, groups, retry_policy,
     retry_schedule, max_concurrency, secret, previous_secret, overlap_ends_at, starts_after, version, created_at,
     conditions)
  values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11::feedgate.retry_policy,
          $12, $13, $14, $15, $16, $17, $18, $19, $20)
  on conflict (id) do update
  set url = $4, description = $5, active = $6, paused_reason = $7, types = $8, devices = $9, groups = $10,
      retry_policy = excluded.retry_policy, retry_schedule = $12, max_concurrency = $13,
      secret = $14, previous_secret = $15, overlap_ends_at = $16, version = $18, conditions = $20
  returning id, starts_after, version
)
insert into feedgate.webhook_cursors (webhook_id, cursor) select id, starts_after from saved where version = 1
