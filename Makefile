# make run [ARGS=...]   build, and run the default sweep on two ranks
# make test             run the linters and the tests
# make test-long        run the few tests that take too long for that
# make test-launchers   run the tests under Slurm, torchrun, Kubernetes and five more MPIs
# make test-kernels     assemble every kernel that a GPU may load; about 50 minutes of CPU
# make test-gpu         run the GPU tests, without and with MPS
# make build            write bin/yali-bench
# make lint             run the linters
# make generate         rebuild the PTX and the SIMD assembly
# make bench            measure the figures in docs/performance.md
# make install          install under PREFIX (default /usr/local) and DESTDIR
# make dist             write archives and their checksums to dist/
#
# Targets install the tools they lack through scripts/setup.sh, and say so.

PREFIX ?= /usr/local
ARCHS ?= amd64 arm64
TESTFLAGS ?=
NVCC ?= $(CURDIR)/.tools/bin/nvcc

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build
.NOTPARALLEL:

export PATH := $(PATH):$(CURDIR)/.tools/bin
export CGO_ENABLED := 0
# The same flags everywhere, so that all targets share one build cache.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

# A tree with no .git of its own, such as a copy inside another repository, has no commit.
git = $(if $(wildcard .git),$(shell git $(1) 2>/dev/null))
VERSION ?= $(or $(call git,describe --tags),devel)
COMMIT ?= $(call git,describe --always --abbrev=12 --dirty --exclude='*')
STAMP = -X yali-bench/internal/job/version.version=$(VERSION) -X yali-bench/internal/job/version.commit=$(COMMIT)

# One GPU is shared by both ranks, which needs MPS to be fast.
comma := ,
GPUS = $(if $(CUDA_VISIBLE_DEVICES),$(words $(subst $(comma), ,$(CUDA_VISIBLE_DEVICES))),$(shell nvidia-smi -L 2>/dev/null | grep -c '^GPU'))
MPS = $(if $(filter 1,$(GPUS)),$(if $(shell command -v nvidia-cuda-mps-control),scripts/with-mps.sh))

.PHONY: run test test-long test-launchers test-kernels test-gpu build build-faults compile-tests build-gpu-tests lint generate check-generated bench manual install dist clean

build:
	@go build -ldflags '$(STAMP)' -o bin/yali-bench ./cmd/yali-bench

run: build
	@scripts/setup.sh mpi
	@$(MPS) bin/yali-bench $(ARGS)

build-faults:
	@go build -tags faults -ldflags '$(STAMP)' -o bin/yali-bench-faults ./cmd/yali-bench

GO_TEST = go test -count 1 -vet off $(TESTFLAGS)

# The linters and the tests run side by side, and each would compile what the cache lacks.
compile-tests:
	@go list -export -test ./... >/dev/null

test: build build-faults compile-tests
	@scripts/setup.sh lint mpi model
	@YALI_TEST_BIN_DIR='$(CURDIR)/bin' scripts/test.sh $(TESTFLAGS)

# The tests that -short leaves out or cuts down.
test-long: build build-faults
	@scripts/setup.sh mpi model
	YALI_TEST_BIN_DIR='$(CURDIR)/bin' $(GO_TEST) -p 1 -run 'HoldInEveryState|Accept|DeadLink|SlowLink|Over2Gi' ./model ./e2e/hosts ./internal/measure/pairs ./transport

# Four at a time, since most of the time goes in waiting for sbatch.
test-launchers: build build-faults
	@scripts/setup.sh both-mpi more-mpi slurm recipes
	YALI_TEST_ALL_LAUNCHERS=1 YALI_TEST_BIN_DIR='$(CURDIR)/bin' $(GO_TEST) -parallel 4 ./e2e/launchers

test-kernels:
	@scripts/setup.sh nvcc
	go test -count 1 -timeout 0 -run Assembler ./internal/engine/ptx -all

# What scripts/test-gpu.sh needs, so that it can run on a machine with no Go.
build-gpu-tests: build build-faults
	@rm -rf bin/gpu-tests
	go build -o bin/cliffs ./cmd/cliffs
	@for dir in $$(grep -rlE --include='*_test.go' '^func Test\w*GPU' -- * | xargs dirname | sort -u); do \
		go test -c -ldflags '-s -w' -o "bin/gpu-tests/$$dir.test" "./$$dir"; \
	done

test-gpu: build-gpu-tests
	@scripts/setup.sh mpi
	scripts/test-gpu.sh $(TESTFLAGS)

lint:
	@scripts/setup.sh lint
	scripts/lint.sh

generate:
	@if [[ '$(origin NVCC)' == file ]]; then scripts/setup.sh nvcc; fi
	NVCC='$(NVCC)' internal/engine/ptx/generate.sh
	go generate ./...

GENERATED_SUMS = find internal -type f \( -name '*.ptx*' -o -name '*.s' -o -name '*.go' \) | sort | xargs sha256sum

check-generated:
	@before=$$($(GENERATED_SUMS)); $(MAKE) --no-print-directory generate; \
	diff <(echo "$$before") <($(GENERATED_SUMS)) || { echo 'These files were stale: commit what make generate wrote.' >&2; exit 1; }

bench: build
	@scripts/setup.sh mpi
	scripts/bench.sh $(ARGS)

manual:
	@rm -rf bin/share
	@go run ./cmd/manual bin/share

install: build manual
	scripts/install.sh bin/yali-bench '$(DESTDIR)$(PREFIX)'

dist: manual
	@rm -rf dist
	@for arch in $(ARCHS); do \
		name='yali-bench-$(VERSION)-linux-'$$arch; \
		GOOS=linux GOARCH=$$arch go build -ldflags '-s -w $(STAMP)' -o dist/yali-bench ./cmd/yali-bench; \
		scripts/install.sh dist/yali-bench "dist/$$name"; \
		ln -s share/yali-bench/scripts "dist/$$name/scripts"; \
		tar -C dist --sort=name --owner=0 --group=0 --numeric-owner -czf "dist/$$name.tar.gz" "$$name"; \
		rm -r dist/yali-bench "dist/$$name"; \
	done
	cd dist && sha256sum -- *.tar.gz | tee SHA256SUMS

clean:
	rm -rf bin dist
