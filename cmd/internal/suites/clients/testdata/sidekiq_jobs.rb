require "sidekiq"
require "sidekiq/api"
require_relative "example"

class Square
  include Sidekiq::Worker

  def perform(n)
    Sidekiq.redis do |redis|
      redis.multi do |transaction|
        transaction.rpush("done", n)
        transaction.set("square:#{n}", n * n)
      end
    end
  end
end

def step(n)
  # Every other job goes through the schedule, a sorted set.
  if n.even?
    Square.perform_async(n)
  else
    Sidekiq::ScheduledSet.new.find_job(Square.perform_in(3600, n)).add_to_queue
  end
  sleep 0.01 until (square = Sidekiq.redis { |redis| redis.get("square:#{n}") })
  raise "the square of #{n} is not #{square}" unless square.to_i == n * n
end

# The loop that work_test.go describes.
unless Sidekiq.server?
  $stdout.sync = true
  0.step do |n|
    begin
      step(n)
      puts "ok #{n}"
    rescue => error
      puts "failed #{n}: #{error.class} #{error.message.inspect}"
      sleep 0.05
    end
    puts "paused" if File.exist?("pause")
    sleep 0.01 while File.exist?("pause")
  end
end
