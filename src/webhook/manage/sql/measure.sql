-- How many webhooks the organization $1 and its client $2 have, and the organization's stored bytes as
-- `Webhook::stored_bytes` counts them.
select count(*) filter (where c.id = $2) as of_client, count(*) as of_organization,
       coalesce(sum(octet_length(w.url) + coalesce(octet_length(w.description), 0) + feedgate.list_bytes(w.types)
                    + feedgate.list_bytes(w.groups) + feedgate.list_bytes(w.devices)
                    + feedgate.list_bytes(w.header_names) + coalesce(octet_length(w.header_values), 0)
                    + coalesce(octet_length(nullif(w.conditions, '[]'))
                               + feedgate.list_bytes(string_to_array(nullif(w.conditions, '[]'), ',')), 0)), 0)::bigint as bytes
from feedgate.clients c join feedgate.webhooks w on w.client_id = c.id
where c.organization = $1
