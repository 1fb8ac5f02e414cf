select $1 <= greatest(purged_to, origin) or exists (select from feedgate.events where id = $1)
from feedgate.log_state
