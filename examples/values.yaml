# Helm values for the catalogue API.

replicaCount: 3

image:
  repository: registry.example.com/library/shelfmark
  tag: 2.3.1
  pullPolicy: IfNotPresent

service:
  type: ClusterIP
  port: 8080

ingress:
  enabled: false
  # One certificate covers all of these.
  hosts:
    - catalogue.example.com

resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    cpu: 500m
    memory: 512Mi  # the nightly import needs most of this

nodeSelector: {}
