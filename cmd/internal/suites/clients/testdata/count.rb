require_relative "example"

# The loop that work_test.go describes.
$stdout.sync = true
0.step do |n|
  begin
    count = MASTER.incr("count:redis-rb")
    seen = REPLICA.get("count:redis-rb").to_i
    raise "the replica has #{seen}, not #{count}" unless seen == count
    puts "ok #{n}"
  rescue => error
    puts "failed #{n}: #{error.class} #{error.message.inspect}"
  end
  sleep 0.005
  puts "paused" if File.exist?("pause")
  sleep 0.01 while File.exist?("pause")
end
