apiVersion: apps/v1
kind: Deployment
metadata:
  name: reminder-mailer
  labels:
    team: circulation
spec:
  replicas: 2
  revisionHistoryLimit: 5
  selector:
    matchLabels:
      app: reminder-mailer
  template:
    metadata:
      labels:
        app: reminder-mailer
    spec:
      # Long enough to finish a batch of mails.
      terminationGracePeriodSeconds: 45
      containers:
        - name: mailer
          image: registry.example.com/library/mailer:1.8.0
          readinessProbe:
            httpGet:
              path: /healthz
              port: 9000
            periodSeconds: 10
