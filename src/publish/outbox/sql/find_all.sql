-- Finds each organization's first and last row number, with two index look-ups for each. The result has at
-- least one row even if the outbox is empty, because it also returns the snapshot.
with recursive firsts as (
  (select organization, position from feedgate.outbox order by organization, position limit 1)
  union all
  select next.* from firsts, lateral (
    select organization, position from feedgate.outbox where organization > firsts.organization
    order by organization, position limit 1) next
)
select taken.snapshot, firsts.organization, firsts.position as first_position,
       (select position from feedgate.outbox where organization <= firsts.organization
        order by organization desc, position desc limit 1) as last_position
from (select pg_current_snapshot()::text as snapshot) taken left join firsts on true
