-- $2 names a delivery once for each of its failures that is excused after all. Its retry is brought forward to
-- $3, if the lease $1 still holds its webhook. A delivery that has been excused 100 times gets no more retries
-- back, because the failures may well be its own.
update feedgate.deliveries d
set next_attempt_at = least(d.next_attempt_at, $3),
    excused_attempts = case when d.excused_attempts < 100 then least(d.excused_attempts + excused.count, d.attempt_count)
                            else d.excused_attempts end
from (select id, count(*) from unnest($2::uuid[]) id group by id) excused
where d.id = any($2) and d.id = excused.id and d.next_attempt_at is not null
  and exists (select from feedgate.webhook_cursors c where c.webhook_id = d.webhook_id and c.lease_id = $1 offset 0)
