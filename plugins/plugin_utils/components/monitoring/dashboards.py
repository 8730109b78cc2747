"""The alert rules and the Grafana dashboard, from data/monitoring.yml."""

from collections.abc import Mapping

from ...base.tables import table

_SOURCE = {"type": "prometheus", "uid": "${source}"}
_ACROSS, _WIDTH, _HEIGHT = 3, 8, 8


def alert_rules() -> dict[str, object]:
    rules = [
        {
            "alert": name,
            "expr": alert["when"].replace("DRAINED", table("monitoring")["drained"]),
            "for": alert["for"],
            "labels": {"severity": alert["severity"]},
            "annotations": {"summary": alert["says"]},
        }
        for name, alert in table("monitoring")["alerts"].items()
    ]
    return {"groups": [{"name": "rackrail", "rules": rules}]}


def dashboard() -> dict[str, object]:
    service = {
        "name": "service",
        "type": "query",
        "datasource": _SOURCE,
        "query": 'label_values(up{job=~"rackrail-.*"}, service)',
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
    return {
        "uid": "rackrail",
        "title": "Rackrail",
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "templating": {"list": [{"name": "source", "type": "datasource", "query": "prometheus"}, service]},
        "panels": [_panel(number, **panel) for number, panel in enumerate(table("monitoring")["panels"])],
    }


def _panel(number: int, title: str, lines: Mapping[str, str], unit: str = "short") -> dict[str, object]:
    row, column = divmod(number, _ACROSS)
    return {
        "id": number + 1,
        "type": "timeseries",
        "title": title,
        "datasource": _SOURCE,
        "gridPos": {"x": column * _WIDTH, "y": row * _HEIGHT, "w": _WIDTH, "h": _HEIGHT},
        "fieldConfig": {"defaults": {"unit": unit, "min": 0}, "overrides": []},
        "targets": [
            {"refId": chr(ord("A") + index), "datasource": _SOURCE, "expr": query, "legendFormat": legend}
            for index, (legend, query) in enumerate(lines.items())
        ],
    }
