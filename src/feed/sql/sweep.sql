-- Takes up to $1 positions whose `check_at` has come. Those that have expired are deleted. The others have
-- been used since, and are checked again when they would next expire.
with due as (
  select key, used_at + feedgate.position_lifetime(named, is_closed) as expires_at
  from feedgate.positions where check_at < now() order by check_at limit $1 for update skip locked
), deleted as (
  delete from feedgate.positions where key = any(array(select key from due where expires_at < now()))
), postponed as (
  update feedgate.positions p set check_at = p.used_at + feedgate.position_lifetime(p.named, p.is_closed)
  where p.key = any(array(select key from due where expires_at >= now()))
)
select count(*) from due
