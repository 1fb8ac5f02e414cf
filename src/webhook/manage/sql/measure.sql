-- How many webhooks the organization $1 and its client $2 have, and the organization's stored bytes.
select count(*) filter (where client_id = $2) as of_client, count(*) as of_organization,
       coalesce(sum(stored_bytes), 0)::bigint as bytes
from feedgate.webhooks where organization = $1
