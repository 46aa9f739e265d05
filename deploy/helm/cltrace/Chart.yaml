apiVersion: v2
name: cltrace
description: cltrace's exporter on every GPU node, with its alert rules and dashboards
type: application
version: 0.2.0
appVersion: "0.2.0"
