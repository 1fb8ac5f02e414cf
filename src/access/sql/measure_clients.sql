-- How many clients the organization $1 has, and their stored bytes as `Client::stored_bytes` counts them.
select count(*),
       coalesce(sum(feedgate.list_bytes(scopes) + feedgate.list_bytes(groups) + feedgate.list_bytes(devices)), 0)::bigint
from feedgate.clients where organization = $1
