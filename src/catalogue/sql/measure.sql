-- How many event types the organization $1 has, and their stored bytes as `EventType::stored_bytes` counts them.
select count(*),
       coalesce(sum(octet_length(name) + octet_length(category) + feedgate.list_bytes(scopes)
                    + coalesce(octet_length(description), 0) + coalesce(octet_length(example), 0)
                    + coalesce(octet_length(schema), 0)), 0)::bigint
from feedgate.event_types where organization = $1
