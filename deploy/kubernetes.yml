# Set the image in both places, and make a secret "order-once" that has DATABASE_URL.
apiVersion: batch/v1
kind: Job
metadata: { name: order-once-migrate, labels: { step: migrate } }
spec:
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: migrate
          image: order-once
          args: [order-once, migrate]
          envFrom: [{ secretRef: { name: order-once } }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: order-once, labels: { step: serve } }
spec:
  replicas: 3
  strategy: { rollingUpdate: { maxUnavailable: 0 } }
  selector: { matchLabels: { app: order-once } }
  template:
    metadata: { labels: { app: order-once } }
    spec:
      terminationGracePeriodSeconds: 45
      containers:
        - name: serve
          image: order-once
          envFrom: [{ secretRef: { name: order-once } }]
          readinessProbe:
            { httpGet: { path: /health/ready, port: 3000 }, periodSeconds: 2, timeoutSeconds: 3 }
          livenessProbe:
            {
              httpGet: { path: /health/live, port: 3000 },
              initialDelaySeconds: 15,
              timeoutSeconds: 3,
            }
