with forgotten as (delete from feedgate.watermarks where purged_to < $1 returning purged_to)
update feedgate.log_state set forgotten_to = greatest(forgotten_to, newest.purged_to)
from (select purged_to from forgotten order by purged_to desc limit 1) newest
