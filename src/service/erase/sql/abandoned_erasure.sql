-- Locks an erasure that its call has not touched for 5 seconds. It also deletes the finished erasures that
-- are too old for a call to be waiting for them.
with finished as (
  delete from feedgate.erasures where selection is null and touched_at < now() - interval '10 minutes'
)
select id, selection, progress from feedgate.erasures
where selection is not null and touched_at < now() - interval '5 seconds'
order by touched_at limit 1
for update skip locked
