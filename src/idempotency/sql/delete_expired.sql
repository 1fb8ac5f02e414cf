with oldest as (
  select key, created_at from feedgate.idempotent_requests
  where created_at >= $1 and created_at < now() - interval '24 hours'
  order by created_at limit $2
), deleted as (
  -- The age is tested again, because a request may have taken the key over meanwhile.
  delete from feedgate.idempotent_requests
  where key = any(array(select key from oldest)) and now() - created_at > interval '24 hours'
)
select count(*), max(created_at) from oldest
