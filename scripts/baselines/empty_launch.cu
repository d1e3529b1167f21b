// Prints the median microseconds for each launch of an empty kernel on a stream:
// the floor for a call made without -G.
//
//   nvcc -O2 -arch=native empty_launch.cu -o empty_launch
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

__global__ void empty() {}

int main() {
  constexpr int kLaunches = 2000, kSamples = 101;
  cudaStream_t stream;
  cudaError_t status = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  std::vector<double> samples;
  while (status == cudaSuccess && samples.size() < kSamples) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunches; i++) empty<<<1, 32, 0, stream>>>();
    cudaStreamSynchronize(stream);
    status = cudaGetLastError();
    std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    samples.push_back(took.count() / kLaunches);
  }
  if (status != cudaSuccess) {
    std::fprintf(stderr, "empty_launch: %s\n", cudaGetErrorString(status));
    return 1;
  }
  std::sort(samples.begin(), samples.end());
  std::printf("%.2f\n", samples[kSamples / 2]);
}
