# The account of the driver's pod, which makes and deletes the executors' pods; docs/kubernetes.md describes it.
#   kubectl apply --namespace NAMESPACE --filename conf/kubernetes-account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hartm
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hartm
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hartm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hartm
subjects:
  - kind: ServiceAccount
    name: hartm
