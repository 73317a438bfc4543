apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicy
network:
  resolveKuryr: true # ask Neutron, with the credentials in kuryr.conf
