# Set the image in both places, and make a secret "order-once" that has DATABASE_URL.
apiVersion: batch/v1
kind: Job
metadata: { name: order-once-migrate, labels: { step: migrate } }
spec:
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      containers:
        - name: migrate
          image: order-once
          args: [order-once, migrate]
          envFrom: [{ secretRef: { name: order-once } }]
          resources: { requests: { cpu: 100m, memory: 256Mi }, limits: { memory: 512Mi } }
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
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
      automountServiceAccountToken: false
      # Or the Service below would set variables that begin with ORDER_ONCE_.
      enableServiceLinks: false
      containers:
        - name: serve
          image: order-once
          ports: [{ name: http, containerPort: 3000 }]
          env: [{ name: NODE_OPTIONS, value: --max-old-space-size=512 }]
          envFrom: [{ secretRef: { name: order-once } }]
          # No CPU limit: an instance that is throttled fails its probes.
          resources: { requests: { cpu: 500m, memory: 384Mi }, limits: { memory: 768Mi } }
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          readinessProbe:
            { httpGet: { path: /health/ready, port: http }, periodSeconds: 2, timeoutSeconds: 3 }
          livenessProbe:
            {
              httpGet: { path: /health/live, port: http },
              initialDelaySeconds: 15,
              timeoutSeconds: 3,
            }
---
apiVersion: v1
kind: Service
metadata: { name: order-once, labels: { step: serve } }
spec:
  selector: { app: order-once }
  ports: [{ name: http, port: 80, targetPort: http }]
