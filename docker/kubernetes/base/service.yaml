# Any replica answers the admin API for all. Metrics must be scraped from each pod.
apiVersion: v1
kind: Service
metadata:
  name: binlogd
spec:
  selector: {app.kubernetes.io/name: binlogd}
  ports:
    - {name: admin, port: 8470, targetPort: admin}
