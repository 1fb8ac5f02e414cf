select id, issuer ->> 'issuer' as issuer, user_rate_limit,
       (select count(*) from feedgate.clients c where c.organization = o.id) as clients,
       (select count(*) from feedgate.clients c join feedgate.webhooks w on w.client_id = c.id
        where c.organization = o.id) as webhooks,
       (select count(*) from feedgate.event_types t where t.organization = o.id) as event_types
from feedgate.organizations o
order by id
