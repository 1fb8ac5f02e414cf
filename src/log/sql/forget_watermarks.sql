with forgotten as (
  delete from feedgate.watermarks
  -- The age is tested again, because a watermark may have been raised meanwhile.
  where purged_to < $2 and feed = any(array(
    select feed from feedgate.watermarks where purged_to >= $1 and purged_to < $2 order by purged_to limit $3))
  returning purged_to
), newest as (
  select purged_to from forgotten order by purged_to desc limit 1
), noted as (
  update feedgate.log_state set forgotten_to = greatest(forgotten_to, newest.purged_to) from newest
)
select count(*), (select purged_to from newest) from forgotten
