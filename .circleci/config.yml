version: 2.1

jobs:
  check:
    docker:
      - image: python:3.11.13-bookworm
    resource_class: large
    steps:
      - checkout
      - run:
          name: Lint, types and tests
          command: .ci/run
          no_output_timeout: 20m

  image:
    machine:
      image: ubuntu-2404:current
    resource_class: large
    steps:
      - checkout
      - run:
          name: Build the image
          command: >-
            docker build --platform linux/amd64 --build-arg REVISION="$CIRCLE_SHA1"
            --tag fbnclass:0.3.0 .
      - run:
          name: Run it on simulated data
          command: |
            mkdir -p demo
            run() {
              docker run --rm --network none --read-only --user "$(id -u):$(id -g)" \
                --volume "$PWD/demo:/demo" "$@"
            }
            run --entrypoint fbnclass-simulate fbnclass:0.3.0 /demo/fmriprep
            run fbnclass:0.3.0 /demo/fmriprep /demo/out participant --method sr
            run fbnclass:0.3.0 /demo/fmriprep /demo/out group --method sr --analysis-name demo
      - store_artifacts:
          path: demo/out/group/demo/report.html
          destination: report.html
      - when:
          condition: << pipeline.git.tag >>
          steps:
            - run: docker save --output fbnclass.tar fbnclass:0.3.0
            - persist_to_workspace:
                root: .
                paths: [fbnclass.tar]

  publish:
    machine:
      image: ubuntu-2404:current
    steps:
      - attach_workspace:
          at: .
      - run:
          name: Push the image that was tested
          # A git tag other than the version names no image, so nothing is pushed.
          command: |
            version=${CIRCLE_TAG#v}
            published="${IMAGE_REGISTRY:?}/${IMAGE_REPOSITORY:?}:$version"
            docker load --input fbnclass.tar
            docker tag "fbnclass:$version" "$published"
            echo "$REGISTRY_TOKEN" |
              docker login --username "$REGISTRY_USER" --password-stdin "$IMAGE_REGISTRY"
            docker push "$published"

workflows:
  main:
    jobs:
      - check:
          filters: &also_on_releases
            tags:
              only: /^v\d.*/
      - image:
          filters: *also_on_releases
      - publish:
          requires: [check, image]
          filters:
            tags:
              only: /^v\d.*/
            branches:
              ignore: /.*/
