# 'make image' builds what this copies.
FROM scratch
COPY bin/image/ca-certificates.crt /etc/ssl/certs/
COPY bin/image/cainnode bin/image/cainctl /
# A new volume takes its owner from this empty folder.
COPY --chown=65532:65532 bin/image/state /var/lib/cain
USER 65532:65532
ENV CAIN_CONFIG=/var/lib/cain/node.yaml CAIN_API=0.0.0.0:7400 CAIN_PEER=0.0.0.0:7401
EXPOSE 7400 7401
ENTRYPOINT ["/cainnode"]
CMD ["run"]
