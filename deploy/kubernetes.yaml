# A leader and a standby. Set the image and the config, run `outferry init`, and create these:
#   kubectl create secret generic outferry --from-literal=DB_PASSWORD=...
#   kubectl create configmap outferry-db-ca --from-file=ca.crt=...
# ca.crt is the authority of the database's certificate, which must name the host in the URL.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outferry
data:
  outferry.toml: |
    listen = "0.0.0.0:9464"
    log_format = "json"

    [databases]
    shop = "postgres://relay:${DB_PASSWORD|url}@postgres/shop?sslrootcert=/etc/outferry-db-ca/ca.crt"

    [[pipeline]]
    name = "default"
    db = "shop"
    to = "kafka://kafka:9092"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outferry
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: outferry }
  template:
    metadata:
      labels: { app.kubernetes.io/name: outferry }
    spec:
      automountServiceAccountToken: false
      # These would be variables named OUTFERRY_*, like the relay's settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: outferry }
      containers:
        - name: relay
          # The image that deploy/Dockerfile builds. Load it into the nodes, or name its copy in your registry.
          image: outferry
          imagePullPolicy: IfNotPresent
          args: [run, --config, /etc/outferry/outferry.toml]
          envFrom:
            - secretRef: { name: outferry }
          ports:
            - { name: http, containerPort: 9464 }
          # The port opens once the database has answered.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: config, mountPath: /etc/outferry, readOnly: true }
            - { name: db-ca, mountPath: /etc/outferry-db-ca, readOnly: true }
      volumes:
        - name: config
          configMap: { name: outferry }
        - name: db-ca
          configMap: { name: outferry-db-ca }
---
apiVersion: v1
kind: Service
metadata:
  name: outferry
  labels: { app.kubernetes.io/name: outferry }
spec:
  clusterIP: None
  # Metrics and the console matter most while a relay is not ready.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: outferry }
  ports:
    - { name: http, port: 9464, targetPort: http }
