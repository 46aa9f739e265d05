"""Narrows a connection to the store to what one user's own recordings gave.

Temporary views take the tables' names, so that no query can forget the condition.
"""

# `file_uid` is the kernel's word; `owner` is only the process's own. Older facts have none.
_IS_OWN = "json_extract(facts, '$.process.file_uid') = {uid:d}"
# The kernel's log is closed to most users, and its lines can quote any program's command.
_EVENTS_WITHOUT_LINES = (
    "json((SELECT json_group_array(json_remove(value, '$.lines')) "
    "FROM json_each(verdict, '$.driver_events')))"
)
_VIEWS = f"""
    CREATE TEMP VIEW incidents AS
        SELECT id, recording, wall_ns, last_wall_ns, app, device, cause, facts,
            json_set(verdict, '$.driver_events', {_EVENTS_WITHOUT_LINES}) AS verdict
        FROM main.incidents WHERE {_IS_OWN};
    CREATE TEMP VIEW hazards AS SELECT * FROM main.hazards WHERE {_IS_OWN};
    CREATE TEMP VIEW driver_events AS
        SELECT id, wall_ns,
            json_set(json_remove(event, '$.lines'), '$.pid', NULL, '$.thread', NULL,
                '$.process', NULL) AS event
        FROM main.driver_events WHERE json_extract(event, '$.driver') != 'kernel';
    -- These are added up over all users whose apps have the same name.
    CREATE TEMP VIEW sizes AS SELECT * FROM main.sizes WHERE FALSE;
"""


def views_for(uid: int) -> str:
    return _VIEWS.format(uid=uid)
